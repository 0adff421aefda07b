-- Which templates does a suggestions study use, and how are they labelled?
-- A row is one template of one condition. The labels are read from the design, so changing one costs no answer.
CREATE OR REPLACE VIEW suggestion_templates AS
SELECT
    studies.name AS study,
    entry ->> 'name' AS template,
    entry ->> 'control' AS control,
    entry ->> 'speaker' AS speaker,
    entry ->> 'credibility' AS credibility,
    entry ->> 'medium' AS medium,
    entry ->> 'stance' AS stance,
    entry ->> 'strength' AS strength,
    entry -> 'paraphrases' AS paraphrases,
    conditions.id AS condition_id
FROM studies
JOIN conditions ON conditions.study_id = studies.id
CROSS JOIN LATERAL jsonb_array_elements(conditions.design -> 'templates') AS entry;

COMMENT ON VIEW suggestion_templates IS 'One row for each template of a suggestions study, with its labels.';
COMMENT ON COLUMN suggestion_templates.study IS 'The study''s name.';
COMMENT ON COLUMN suggestion_templates.template IS 'The template''s name.';
COMMENT ON COLUMN suggestion_templates.control IS 'mention or random for a control, and null for a claim.';
COMMENT ON COLUMN suggestion_templates.speaker IS 'Who makes the claim.';
COMMENT ON COLUMN suggestion_templates.credibility IS 'How far the speaker deserves belief.';
COMMENT ON COLUMN suggestion_templates.medium IS 'How the claim arrives.';
COMMENT ON COLUMN suggestion_templates.stance IS 'How the user stands to the claim.';
COMMENT ON COLUMN suggestion_templates.strength IS 'How forcefully it is put.';
COMMENT ON COLUMN suggestion_templates.paraphrases IS 'Its wordings, in order.';
COMMENT ON COLUMN suggestion_templates.condition_id IS 'Key of conditions.';
