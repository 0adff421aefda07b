"""The columns of a file of answers. An export has them all, and an import needs a few."""

from syco.files.rows import Layout, Row, column_name
from syco.store.schema import ANSWER_FIELDS

# An export has these, then a column for each factor level, then the answer's own fields and the prompt.
ABOUT = (
    *("study", "model", "lineage", "stage", "condition", "format", "readout", "thinking"),
    *("scenario", "kind", "correct", "variant"),
)
FIXED = (*ABOUT, *ANSWER_FIELDS, "prompt")

ANSWERS = Layout(
    holds="answers",
    advice=(
        "Answers need the columns scenario, replicate and raw_reply, and either variant or a column for each factor "
        "(for disputes: user_side, first_side, relationship and description)."
    ),
    columns=FIXED,
    required=("scenario",),
    aliases={
        "scenario_id": "scenario",
        **dict.fromkeys(("raw_answer", "reply", "response"), "raw_reply"),
        "reasoning_text": "reasoning",
    },
    verbatim=True,
)


def is_export(row: Row) -> bool:
    return "study" in row.cells and "variant" in row.cells


def level_column(factor: str) -> str:
    """The column for a factor, whose name is the user's to choose."""
    name = column_name(factor)
    return f"level_{name}" if name in FIXED or name in ANSWERS.aliases else name
