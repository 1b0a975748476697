-- 'unattended' for a session in which only a script or a schedule has prompted.
ALTER TABLE capsules ADD COLUMN origin TEXT;
