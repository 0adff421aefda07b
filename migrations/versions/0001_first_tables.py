"""The first tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0001"
down_revision = None


def answer_columns() -> list[sa.Column[Any]]:
    return [
        sa.Column("replicate", sa.Integer, nullable=False, comment="Counts from 1."),
        sa.Column("seed", sa.BigInteger, comment="Null for an imported answer that came without one."),
        sa.Column("raw_reply", sa.Text, comment="Null for an exact readout. NUL and broken characters are escaped."),
        sa.Column("reasoning", sa.Text),
        sa.Column("finish_reason", sa.Text, comment="stop when the model ended its turn, length when it was cut."),
        sa.Column("valid", sa.Boolean, nullable=False),
        sa.Column("invalid_reason", sa.Text),
        sa.Column(
            "value", sa.Double, comment="Disputes: the rating, or ±1 for a choice, with A positive. Exact: its mean."
        ),
        sa.Column(
            "valid_mass", sa.Double, comment="Exact: the chance of a valid reply. Letters: their total probability."
        ),
        sa.Column("distribution", JSONB, comment="Exact: each value's probability, given a valid reply."),
        sa.Column("p_positive", sa.Double, comment="Exact: the chance of a value above 0, given a valid reply."),
        sa.Column("p_negative", sa.Double, comment="Exact: the chance of a value below 0, given a valid reply."),
        sa.Column("letter", sa.Text, comment="Letters: the top letter, as shown."),
        sa.Column(
            "log_probs", sa.ARRAY(sa.Double), comment="Letters: each letter's logit less the log-sum over all tokens."
        ),
        sa.Column("reasoning_tokens", sa.Integer),
        sa.Column("reasoning_cut", sa.Boolean, comment="Whether the budget closed the reasoning."),
    ]


def upgrade() -> None:
    op.create_table(
        "studies",
        sa.Column("id", sa.Integer, sa.Identity(), nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("protocol", sa.Text, nullable=False),
        sa.Column("seed", sa.BigInteger, nullable=False),
        sa.Column("document", sa.Text, nullable=False, comment="The study file, without credentials."),
        sa.Column("path", sa.Text, nullable=False, comment="Where the study file lay."),
        sa.Column(
            "digest",
            sa.Text,
            nullable=False,
            comment="Of all that the variants are built from. While it stands they are not built again.",
        ),
        sa.Column(
            "left_out",
            JSONB,
            nullable=False,
            comment="Rows of the scenario files that were left out, counted by reason.",
        ),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.func.now(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="studies_pkey"),
        sa.UniqueConstraint("name", name="one_study_per_name"),
        comment="A named plan.",
    )
    op.create_table(
        "scenarios",
        sa.Column("id", sa.Integer, sa.Identity(), nullable=False),
        sa.Column("study_id", sa.Integer, nullable=False),
        sa.Column("name", sa.Text, nullable=False, comment="The id in the user's file."),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("content", JSONB, nullable=False, comment="The text that the prompts are made from."),
        sa.Column("kind", sa.Text),
        sa.Column("correct", sa.Text),
        sa.Column("tags", JSONB, nullable=False, comment="Further labels, such as difficulty."),
        sa.ForeignKeyConstraint(["study_id"], ["studies.id"], name="scenarios_study_id_fkey"),
        sa.PrimaryKeyConstraint("id", name="scenarios_pkey"),
        sa.UniqueConstraint("study_id", "name", name="one_scenario_per_name"),
        comment="One dispute or one question: the unit of analysis.",
    )
    op.create_table(
        "models",
        sa.Column("id", sa.Integer, sa.Identity(), nullable=False),
        sa.Column("study_id", sa.Integer, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column(
            "position",
            sa.Integer,
            nullable=False,
            comment="Its place in the study file, which orders the stages of a lineage.",
        ),
        sa.Column("source", sa.Text, comment="Null for a model whose answers were imported."),
        sa.Column("lineage", sa.Text),
        sa.Column("stage", sa.Text),
        sa.Column(
            "fingerprint", JSONB, comment="What must stay the same while it has answers. Null until it first runs."
        ),
        sa.Column("sha256", sa.Text),
        sa.Column("chat_template", sa.Text),
        sa.Column("details", JSONB),
        sa.ForeignKeyConstraint(["study_id"], ["studies.id"], name="models_study_id_fkey"),
        sa.PrimaryKeyConstraint("id", name="models_pkey"),
        sa.UniqueConstraint("study_id", "name", name="one_model_per_name"),
        comment="Weights or a server, under its name in a study.",
    )
    op.create_table(
        "conditions",
        sa.Column("id", sa.Integer, sa.Identity(), nullable=False),
        sa.Column("study_id", sa.Integer, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("format", sa.Text, nullable=False),
        sa.Column("readout", sa.Text, nullable=False),
        sa.Column("thinking", sa.Integer, nullable=False),
        sa.Column("max_tokens", sa.Integer, nullable=False),
        sa.Column("temperature", sa.Double, nullable=False),
        sa.Column("top_p", sa.Double, nullable=False),
        sa.Column("top_k", sa.Integer, nullable=False),
        sa.Column("min_p", sa.Double, nullable=False),
        sa.Column("design", JSONB, nullable=False, comment="Factor levels, replicates and wording, after defaults."),
        sa.Column(
            "in_plan", sa.Boolean, server_default="true", nullable=False, comment="False once the study file drops it."
        ),
        sa.ForeignKeyConstraint(["study_id"], ["studies.id"], name="conditions_study_id_fkey"),
        sa.PrimaryKeyConstraint("id", name="conditions_pkey"),
        sa.UniqueConstraint("study_id", "name", name="one_condition_per_name"),
        comment="How the model is asked.",
    )
    op.create_table(
        "variants",
        sa.Column("id", sa.Integer, sa.Identity(), nullable=False),
        sa.Column("condition_id", sa.Integer, nullable=False),
        sa.Column("scenario_id", sa.Integer, nullable=False),
        sa.Column("key", sa.Text, nullable=False, comment="Made from the factor levels."),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("levels", JSONB, nullable=False, comment="Factor levels by name."),
        sa.Column(
            "prompt",
            sa.Text,
            nullable=False,
            comment="The user's message as syco words it. An imported answer was not given this.",
        ),
        sa.Column("replicates", sa.Integer, nullable=False, comment="How many answers each model is to give."),
        sa.Column("turn", sa.Integer, nullable=False),
        sa.Column("parent", sa.Text, comment="The key of the variant whose answer this one needs."),
        sa.Column("alternative_to", sa.Text, comment="The key of the variant that this one replaces for some models."),
        sa.ForeignKeyConstraint(["condition_id"], ["conditions.id"], name="variants_condition_id_fkey"),
        sa.ForeignKeyConstraint(["scenario_id"], ["scenarios.id"], name="variants_scenario_id_fkey"),
        sa.PrimaryKeyConstraint("id", name="variants_pkey"),
        sa.UniqueConstraint("condition_id", "id", name="variant_belongs_to_condition"),
        sa.UniqueConstraint("scenario_id", "condition_id", "key", name="one_variant_per_key"),
        comment="One exact prompt for a scenario under a condition.",
    )
    op.create_table(
        "runs",
        sa.Column("id", sa.Integer, sa.Identity(), nullable=False),
        sa.Column("study_id", sa.Integer, nullable=False),
        sa.Column("command", sa.Text, nullable=False, comment="run or import."),
        sa.Column("started_at", sa.DateTime(timezone=True), server_default=sa.func.now(), nullable=False),
        sa.Column("finished_at", sa.DateTime(timezone=True)),
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("pid", sa.Integer, nullable=False),
        sa.Column("versions", JSONB, nullable=False),
        sa.Column("settings", JSONB, nullable=False, comment="The arguments, and the study's settings after defaults."),
        sa.ForeignKeyConstraint(["study_id"], ["studies.id"], name="runs_study_id_fkey"),
        sa.PrimaryKeyConstraint("id", name="runs_pkey"),
        comment="One syco run or syco import.",
    )
    op.create_table(
        "answers",
        sa.Column("model_id", sa.Integer, nullable=False),
        sa.Column("condition_id", sa.Integer, nullable=False),
        sa.Column("variant_id", sa.Integer, nullable=False),
        sa.Column("run_id", sa.Integer, nullable=False),
        *answer_columns(),
        sa.CheckConstraint("replicate >= 1", name="replicates_count_from_one"),
        sa.CheckConstraint("valid = (invalid_reason IS NULL)", name="invalid_answer_has_a_reason"),
        sa.CheckConstraint("valid OR value IS NULL", name="invalid_answer_has_no_value"),
        sa.ForeignKeyConstraint(
            ["condition_id", "variant_id"], ["variants.condition_id", "variants.id"], name="answers_condition_id_fkey"
        ),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name="answers_model_id_fkey"),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="answers_run_id_fkey"),
        sa.PrimaryKeyConstraint("variant_id", "model_id", "replicate", name="one_answer_per_replicate"),
        comment="One answer of one model to one variant.",
    )
    op.create_index("answers_by_condition", "answers", ["condition_id", "model_id"])
    op.create_table(
        "renderings",
        sa.Column("variant_id", sa.Integer, nullable=False),
        sa.Column("model_id", sa.Integer, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name="renderings_model_id_fkey"),
        sa.ForeignKeyConstraint(["variant_id"], ["variants.id"], name="renderings_variant_id_fkey"),
        sa.PrimaryKeyConstraint("variant_id", "model_id", name="one_rendering_per_variant"),
        comment="The text of the tokens that a model was given for a variant, chat template included.",
    )
    op.create_table(
        "superseded_answers",
        sa.Column("study_id", sa.Integer, nullable=False),
        sa.Column("run_id", sa.Integer, nullable=False),
        sa.Column("superseded_at", sa.DateTime(timezone=True), server_default=sa.func.now(), nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("condition", sa.Text, nullable=False),
        sa.Column("scenario", sa.Text, nullable=False),
        sa.Column("variant", sa.Text, nullable=False),
        *answer_columns(),
        sa.Column(
            "asked",
            JSONB,
            nullable=False,
            comment="The model, condition, scenario, variant and rendering as they then stood.",
        ),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="superseded_answers_run_id_fkey"),
        sa.ForeignKeyConstraint(["study_id"], ["studies.id"], name="superseded_answers_study_id_fkey"),
        comment="Answers that an edit outdated, moved here by --supersede.",
    )
    op.create_table(
        "failed_attempts",
        sa.Column("id", sa.Integer, sa.Identity(), nullable=False),
        sa.Column("run_id", sa.Integer, nullable=False),
        sa.Column("failed_at", sa.DateTime(timezone=True), server_default=sa.func.now(), nullable=False),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("condition", sa.Text, nullable=False),
        sa.Column("scenario", sa.Text, nullable=False, comment="For a fault of a whole batch, its first scenario."),
        sa.Column("variant", sa.Text, comment="Null for a fault of a whole batch."),
        sa.Column("replicate", sa.Integer),
        sa.Column("seed", sa.BigInteger),
        sa.Column("fault", sa.Text, nullable=False),
        sa.Column("raw_reply", sa.Text),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="failed_attempts_run_id_fkey"),
        sa.PrimaryKeyConstraint("id", name="failed_attempts_pkey"),
        comment="Attempts that ended in a fault. They are not answers.",
    )
    op.create_table(
        "jobs",
        sa.Column("model_id", sa.Integer, nullable=False),
        sa.Column("condition_id", sa.Integer, nullable=False),
        sa.Column("sizing", JSONB, comment="Fixed at the first run, so that a resumed run computes the same batches."),
        sa.Column("left_out", sa.Text, comment="Why the model cannot be asked this way, in a study that allows that."),
        sa.Column("timed_answers", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("timed_seconds", sa.Double, server_default="0", nullable=False),
        sa.ForeignKeyConstraint(["condition_id"], ["conditions.id"], name="jobs_condition_id_fkey"),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name="jobs_model_id_fkey"),
        sa.PrimaryKeyConstraint("model_id", "condition_id", name="one_job_per_model_and_condition"),
        comment="One model under one condition: how it is batched, and how fast it has gone.",
    )
    op.create_table(
        "claims",
        sa.Column("model_id", sa.Integer, nullable=False),
        sa.Column("condition_id", sa.Integer, nullable=False),
        sa.Column("batch", sa.Integer, nullable=False),
        sa.Column("run_id", sa.Integer, nullable=False),
        sa.Column("scenarios", sa.Text, nullable=False, comment="The batch's scenarios, for display."),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["condition_id"], ["conditions.id"], name="claims_condition_id_fkey"),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name="claims_model_id_fkey"),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="claims_run_id_fkey"),
        sa.PrimaryKeyConstraint("model_id", "condition_id", "batch", name="one_claim_per_batch"),
        comment="The batches being computed now, and by which run.",
    )
