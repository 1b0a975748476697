"""Who may see what, and where. Listing, search, recall and the console all ask here."""

from mc_hooks.store.projects import FAMILY

_APPLIES = "({0}.branch IS NULL OR instr(:branches, ' ' || {0}.branch || ' '))"
_HAS_AN_EXCEPTION = f"""EXISTS (
    SELECT 1 FROM memories x
    WHERE x.id IN (SELECT claimant FROM rivals WHERE other = m.id
                   UNION ALL SELECT other FROM rivals WHERE claimant = m.id)
    AND +x.project_id = :project AND +x.status = 'current' AND x.verified AND {_APPLIES.format("x")}
    AND (m.project_id IS NULL OR m.branch IS NULL AND x.branch IS NOT NULL))"""

OF_PROJECT = "(+m.project_id IS NULL OR +m.project_id = :project)"
"""SQL for the memories `m` that are global or the project's, on any branch."""
SEEN_MEMORY = f"""(:everything OR {OF_PROJECT}
    AND ({_APPLIES.format("m")} OR m.category = 'bugs_fixed')
    AND (:history OR NOT {_HAS_AN_EXCEPTION}))"""
"""SQL for the memories `m` in a view.

A fixed bug is seen on every branch. A memory is not seen where a narrower one contradicts it.
"""
SEEN_OBSERVATION = f"(:everything OR o.repo IS NULL OR o.repo IN {FAMILY})"
"""SQL for the observations `o` in a view."""
TRUSTED = "m.status = 'current' AND m.verified"
"""SQL for the memories `m` that an agent may be given without asking."""
NOT_BEING_FORGOTTEN = """m.id NOT IN (
    SELECT subject FROM changes WHERE NOT applied AND kind = 'forgotten'
    UNION SELECT memory FROM evidence WHERE session IN (SELECT id FROM cutoffs WHERE NOT finished)
) AND ifnull(m.project_id, '') NOT IN (SELECT id FROM cutoffs WHERE NOT finished)"""
"""SQL for the hooks, which cannot finish a `forget` that is under way or was killed."""


class View:
    """One project and branch plus what is global, or else everything.

    `landed` names branches whose memories are the project's, although they have not moved yet.
    This is no dataclass, because that import would slow the hooks.
    """

    def __init__(
        self,
        project: str | None = None,
        branch: str | None = None,
        everything: bool = False,
        landed: tuple[str, ...] = (),
    ) -> None:
        self.project = project
        self.branch = branch
        self.everything = everything
        self.landed = landed

    def parameters(self) -> dict[str, object]:
        """What the SQL above needs. A query for history sets `history` itself."""
        return {
            "project": self.project,
            "branches": f" {' '.join([self.branch or '', *self.landed])} ",
            "everything": self.everything,
            "history": False,
        }


EVERYTHING = View(everything=True)
