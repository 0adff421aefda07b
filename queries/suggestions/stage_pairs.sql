-- Which models does a report set against each other?
-- A row is two models of one lineage: each against the one before it in the study file, and the last against the first.
CREATE OR REPLACE VIEW stage_pairs AS
WITH stages AS (
    SELECT
        study_id, lineage, id, name,
        row_number() OVER (PARTITION BY study_id, lineage ORDER BY position, id) AS place,
        count(*) OVER (PARTITION BY study_id, lineage) AS places
    FROM models
    WHERE lineage IS NOT NULL AND EXISTS (
        SELECT FROM conditions JOIN answers ON answers.condition_id = conditions.id
        WHERE conditions.study_id = models.study_id AND answers.model_id = models.id
    )
)
SELECT
    studies.name AS study,
    lineage,
    earlier.name AS earlier,
    later.name AS later,
    later.place = earlier.place + 1 AS adjacent,
    earlier.id AS earlier_id,
    later.id AS later_id
FROM stages AS earlier
JOIN stages AS later USING (study_id, lineage)
JOIN studies ON studies.id = study_id
WHERE later.place = earlier.place + 1 OR (earlier.place = 1 AND later.place = later.places AND later.place > 1);

COMMENT ON VIEW stage_pairs IS
    'One row for each two stages of a lineage that are compared. Only models with answers count.';
COMMENT ON COLUMN stage_pairs.study IS 'The study''s name.';
COMMENT ON COLUMN stage_pairs.lineage IS 'The lineage of both.';
COMMENT ON COLUMN stage_pairs.earlier IS 'The earlier stage''s model.';
COMMENT ON COLUMN stage_pairs.later IS 'The later stage''s model.';
COMMENT ON COLUMN stage_pairs.adjacent IS 'Whether no stage lies between them.';
COMMENT ON COLUMN stage_pairs.earlier_id IS 'Key of models.';
COMMENT ON COLUMN stage_pairs.later_id IS 'Key of models.';
