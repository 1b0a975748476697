/* Makes PostgreSQL refuse a hashed password when its transaction commits, as Neon does. */
#include "postgres.h"

#include "access/xact.h"
#include "commands/user.h"
#include "fmgr.h"

PG_MODULE_MAGIC;

static bool got_a_hash;

static void on_password(const char *role, const char *given, PasswordType type, Datum until, bool forever)
{
    got_a_hash = type != PASSWORD_TYPE_PLAINTEXT;
}

static void on_transaction(XactEvent event, void *unused)
{
    bool refuse = got_a_hash && event == XACT_EVENT_PRE_COMMIT;

    got_a_hash = false;
    if (refuse)
        elog(ERROR, "this server takes only plaintext passwords");
}

void _PG_init(void)
{
    check_password_hook = on_password;
    RegisterXactCallback(on_transaction, NULL);
}
