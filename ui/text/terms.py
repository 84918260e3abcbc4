"""The one name of each concept, and what it means. docs/terms.md lists the same."""

AVERAGE = "Average effect"
NEXT_PRIOR = "Prior for the next study"
TAU = "Between-study SD (τ)"
AS_REPORTED = "As reported"
PUBLICATION = "Publication"
LOG_SCORE = "Log score"
ALONE = "Study alone"
PASSED_PRIOR = "Prior passed to it"
OWN_EFFECT = "Own effect"
GIVEN_ALL = "Given all studies"
POSITION = "Predictive position"
SHARE = "Share"
RULE = "Passing rule"
INFLATION = "Inflation"
WEIGHT = "Weight"
STARTING_PRIOR = "Starting prior"
VAGUE_SHARE = "Vague share"
MODERATOR = "Moderator"
CLUSTER = "Cluster"
LINK = "Link"
LOCK = "Lock"
FINGERPRINT = "Fingerprint"
BUNDLE = "Bundle"

MEANINGS = {
    AVERAGE: "What the studies so far say together about the typical effect.",
    NEXT_PRIOR: "Where the true effect of a new study is expected to lie.",
    TAU: "How much true effects differ between studies.",
    AS_REPORTED: "The average with every study taken at face value, as a journal would give it.",
    PUBLICATION: "Whether a study's result could have decided that it is here.",
    LOG_SCORE: "How well a study was forecast. It rewards forecasts that are narrow and right.",
    ALONE: "What one study says by itself, with its confidence interval.",
    PASSED_PRIOR: "What the earlier studies expected of this study's true effect.",
    OWN_EFFECT: "This study's true effect, from its result and the prior passed to it.",
    GIVEN_ALL: "This study's true effect, in the light of the later studies too.",
    POSITION: "The chance, before the study, of an estimate at or below the one it found.",
    SHARE: "How much of the average comes from this study.",
    RULE: "What travels from one study to the next, and whether true effects may differ.",
    INFLATION: "Widens a prior before it is passed on, so that it counts for less.",
    WEIGHT: "Discounts one doubtful study: 1 counts it in full, and 0 not at all.",
    STARTING_PRIOR: "What is believed before the first study.",
    VAGUE_SHARE: "A part of the prior that is kept wide, so that data can overrule it quickly.",
    MODERATOR: "A number or category, known for each study, that its effect may depend on.",
    CLUSTER: "A lab, paper or site whose studies are more alike than others.",
    LINK: "One study in the chain, with the prior passed to it.",
    LOCK: "A prior put on the record, with the time, before the study that will use it.",
    FINGERPRINT: "A code that changes if anything in the record does.",
    BUNDLE: "One file with the whole record, for anyone to verify, review or continue.",
}
