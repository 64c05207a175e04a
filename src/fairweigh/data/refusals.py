"""The ways in which a form records that someone gave no answer."""

import re

from fairweigh.files.spelling import key_of

_TELLING = (
    "say|answer|disclos|specif|stat|provid|report|giv|respon|repl|identif|self identif|declar|"
    "indicat|record|collect|captur|enter|select|ask|avail|applicable|know|shar|reveal|obtain|sure|"
    "data|info|entry|comment|determin|assign|set"
)
_TOLD = rf"(?:{_TELLING})(?:e|s|n|d|y|ed|en|ing|ied|se|ded|able|rmation)?"
# Matched against a value's words, in lower case and with no apostrophes.
_NO_ANSWER = re.compile(
    r"\b(?:not|no|non|none|dont|didnt|wont|cant|cannot|unable|unwilling)(?: to| be| yet)? "
    rf"{_TOLD}(?: my .*| by .*| this| it| given)?$"
    r"|\b(?:prefer(?:s|red)?|rather|cho+ses?|elect(?:s|ed)?|wish(?:es)?) (?:to )?not\b"
    r"|\b(?:not|dont|doesnt|didnt) (?:wish|want|care|like|choose|prefer)\b"
    r"|\b(?:declin(?:es?|ed)|refus(?:es?|ed|al)|withh[eo]ld|opt(?:s|ed)? out|unknown)\b"
    r"|\b(?:un|non)(?:disclosed|specified|stated|reported|declared|answered|recorded|identified"
    r"|available|determined|sure|response)\b"
    r"|^(?:missing|blank|empty|skipped|unk|dk|pnts|pna|pnta|dts|confidential)$"
    r"|(?:keine angabe|unbekannt|non (?:précisé|renseigné)|no contesta|desconocido)$"
    r"|(?:ne (?:souhaite|préfère) pas|préfère ne pas|prefiero no|prefiro não)\b.*"
    r"|não (?:informado|declarado)$"
)
# What may stand around such a phrase. Any other word may be a group's name, as in "Asian, unknown".
_FILLER = re.compile(
    r"i|id|im|je|we|they|would|do|does|did|am|is|was|has|have|or|and|to|the|this|it|a|an|my|at|by"
    r"|not|no|self|time|question|applicant|patient|employee|candidate|respondent|person|invalid"
    rf"|missing|unable|race|ethnicity|ethnic|origin|sex|gender|age|religion|group|status|{_TOLD}"
)


def is_no_answer(value: object) -> bool:
    """Whether a value says that a person's group is not known, and says nothing else.

    >>> [is_no_answer(v) for v in ("I'd rather not say", "Not Hispanic", "Asian - unspecified")]
    [True, False, False]
    """
    key = key_of(value)
    words = " ".join(re.findall(r"[^\W_]+", re.sub("['’]", "", key)))
    if not words:  # A name of symbols alone, such as "+", is a group's, unless a dash or a dot.
        return not key.strip("-–—.? ")
    rest, phrases = _NO_ANSWER.subn(" ", words)
    return phrases > 0 and all(map(_FILLER.fullmatch, rest.split()))
