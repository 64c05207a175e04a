"""The ways in which a form records that someone gave no answer."""

import re

from fairweigh.files.spelling import key_of

_TELLING = (
    "say|answer|disclos|specif|stat|provid|report|giv|respon|repl|identif|self identif|declar|"
    "indicat|record|collect|captur|enter|select|ask|avail|applicable|know|shar|reveal|obtain|sure|"
    "data|info|entry|comment|determin|assign|set"
)
# Matched against a value's words, in lower case and with no apostrophes.
_NO_ANSWER = re.compile(
    r"\b(?:not|no|non|none|dont|didnt|wont|cant|cannot|unable|unwilling)(?: to| be| yet)? "
    rf"(?:{_TELLING})"
    r"(?:e|s|n|d|y|ed|en|ing|ied|se|ded|able|rmation)?(?: my .*| by .*| this| it| given)?$"
    r"|\b(?:prefer(?:s|red)?|rather|cho+ses?|elect(?:s|ed)?|wish(?:es)?) (?:to )?not\b"
    r"|\b(?:not|dont|doesnt|didnt) (?:wish|want|care|like|choose|prefer)\b"
    r"|\b(?:declin(?:es?|ed)|refus(?:es?|ed|al)|withh[eo]ld|opt(?:s|ed)? out|unknown)\b"
    r"|\b(?:un|non)(?:disclosed|specified|stated|reported|declared|answered|recorded|identified"
    r"|available|determined|sure|response)\b"
    r"|^(?:missing|blank|empty|skipped|unk|dk|pnts|pna|pnta|dts|confidential)$"
    r"|keine angabe|unbekannt|ne (?:souhaite|préfère) pas|préfère ne pas|non (?:précisé|renseigné)"
    r"|prefiero no|no contesta|desconocido|prefiro não|não (?:informado|declarado)"
)


def is_no_answer(value: object) -> bool:
    """Whether a value says that a person's group is not known.

    >>> [is_no_answer(v) for v in ("I'd rather not say", "Not Disclosed", "Not Hispanic", "No")]
    [True, True, False, False]
    """
    key = key_of(value)
    words = " ".join(re.findall(r"[^\W_]+", re.sub("['’]", "", key)))
    # A name of symbols alone, such as "+", is a group's, unless it is a dash or a dot.
    return bool(_NO_ANSWER.search(words)) if words else not key.strip("-–—.? ")
