"""Finds the parts of raw text that have no sense: addresses and contractions."""

from collections.abc import Iterator
import re

from refit_jax.lexicon.candidates import morphology


def _join_alternatives(words: str) -> str:
  return f"(?:{'|'.join(words.split())})"


# Suffixes that are also common words (.it, .in, .so) are omitted, because
# "home.it was" is more often a missing space. They count before a URL path.
_SUFFIX = _join_alternatives(
  """com org net edu gov mil int info biz io ai app dev xyz co uk de fr es nl eu
  ca au nz ch cn jp kr ru br mx pl se dk fi za ie tv ly COM ORG NET EDU GOV
  txt md rst pdf docx? xlsx? pptx? rtf odt [ct]sv jsonl? xml ya?ml toml ini cfg
  conf log html? css php aspx? jsx? tsx? py ipynb rb rs java cpp sh bat sql db
  exe dll bin dat bak tmp zip gz bz2 xz tar png jpe?g gif svg mp[34] wav mov
  TXT PDF DOCX? XLSX? CSV EXE JPG PNG"""
)
_TAIL = r"""[^\s<>"“”—]*"""
# Lengths are bounded, so that a long run of symbols takes linear time.
_SEGMENT = r"[\w.$%~+-]{1,100}+"
_ADDRESS_HINT = re.compile(r"[/\\@]|\.\w\w")
_ADDRESS = re.compile(
  rf"""(?<![\w/\\@+%~$-])(?<!\w\.)(?:
    (?:[A-Za-z][\w+]*+://|(?i:www\.|mailto:)){_TAIL}
  | (?:\w[\w.+%-]{{0,63}}+)?@\w[\w.-]*+(?::\w{_TAIL})?  # e-mail address or handle
  | (?:[A-Za-z]:|\\|%\w+%|\.\.?)\\  # Windows path; a directory may have spaces
    (?:{_SEGMENT}(?:\ [\w.()-]++){{0,3}}\\)*+{_TAIL}
  | (?<![)\]<.])(?:~\w*+|\.\.?|\$\w++|[A-Za-z]:)?/\.?[^\W\d]{_TAIL}  # Unix path
  | (?:[\w-]++\.)++[a-z]{{2,}}+(?::\d++)?/{_TAIL}  # host name and path
  | (?:{_SEGMENT}[/\\])++[\w-]*+(?:\.[a-z]\w*+)++  # relative path
  | (?:{_SEGMENT}/){{2,}}+(?!\w) | (?:{_SEGMENT}\\){{2,}}+{_TAIL}
  | (?:{_SEGMENT}[/\\])*+(?:[\w-]++\.)+{_SUFFIX}\b(?:[:?\#]\w{_TAIL})?
  )""",
  re.VERBOSE,
)

_APOSTROPHE = "['’‘ʼ´`′＇]"
_CLITIC = rf"{_APOSTROPHE}(?:s|d|m|re|ve|ll)\b"
_PRONOUN = _join_alternatives("i you he she it we they who that there here")
_CONTRACTION = re.compile(
  rf"""\b(?:
    # These may be main verbs, so the tagger decides, as it does before "not".
    (?:is|are|was|were|has|have|had)\ ?(?P<negation>n{_APOSTROPHE}t)\b
  | [a-z]{{2,6}}\ ?n{_APOSTROPHE}t\b
  | (?!(?-i:[A-Z]{{2,}}.s\b)){_PRONOUN}{_CLITIC}  # but not "the WHO's"
  | i\ (?:do|did|have|was|could|would|should)nt\b
  | [cdjloy]{_APOSTROPHE}(?!s\b)[a-z]++  # y'all, c'mon, d'you
  | (?:gon|wan)\ na\b | got\ ta\b
  | (?P<bare>cant|wont|ill|id|hell|shed|wed|hes|shes|whos|t?heres)\b
  ) | (?<=\w){_CLITIC} | (?<!\w)['’](?:em|tis|twas|til|n)\b""",
  re.VERBOSE | re.IGNORECASE,
)
_CONTRACTION_HINT = re.compile(
  rf"{_APOSTROPHE}|(?:[aosde]nt|ill|hell|id|[hw]ed|hes|whos|heres| [nt]a)\b"
)
_CONTEXT_LENGTH = 40  # characters
_CONTEXT_TOKEN = re.compile(r"\w+|\S")
_SUBJECTS = re.compile(_join_alternatives("i you u he she it we they who"))
_POSSESSIVES = re.compile(
  _join_alternatives("my your his her its our their s whose")
)
_NOUN_MARKERS = re.compile(
  _join_alternatives("a an the no such of in with from by for into without")
)
_CLAUSE_OPENERS = re.compile(
  r"\W?|" + _join_alternatives("and but so then if or think maybe guess ok")
)
_ADVERBS = re.compile(
  _join_alternatives(r"even just ever never always really quite still \w+ly")
)


def _count_occurrences(lemma: str, pos: str) -> int:
  """Returns the lemma's smoothed corpus count, or 0 if it lacks `pos`."""
  table = morphology.load_word_list()
  return int((table.counts[table.get_sense_ids(lemma, pos)] + 1).sum())


def _is_bare_contraction(text: str, start: int, end: int) -> bool:
  """Tells "i cant go" from "the cant of a roof", by the adjacent words."""
  word = text[start:end].lower()
  left = text[max(start - _CONTEXT_LENGTH, 0) : start].lower()
  right = text[end : end + _CONTEXT_LENGTH].lower()
  before = ["", "", *_CONTEXT_TOKEN.findall(left)][-2:]
  after = _CONTEXT_TOKEN.findall(right)
  following = next((w for w in after if not _ADVERBS.fullmatch(w)), "")
  verb_count = _count_occurrences(following, "v")
  if word.endswith("s"):
    return not text[start:end][:-1].isupper()
  if word not in ("cant", "wont"):
    is_verb = verb_count > sum(_count_occurrences(following, p) for p in "nar")
    is_acronym = text[start:end].isupper() and not text[end : end + 3].isupper()
    return (
      is_verb and not is_acronym and bool(_CLAUSE_OPENERS.fullmatch(before[1]))
    )
  if _POSSESSIVES.fullmatch(before[1]) or _NOUN_MARKERS.fullmatch(before[1]):
    return False
  if verb_count or _SUBJECTS.fullmatch(following):
    return True
  if word == "wont":
    return following != "to" and not _POSSESSIVES.fullmatch(before[0])
  has_object = following in ("the", "a") or _POSSESSIVES.fullmatch(following)
  return bool(_SUBJECTS.fullmatch(before[1])) and not has_object


def _find_contraction_offsets(text: str) -> Iterator[int]:
  for match in _CONTRACTION.finditer(text):
    if not match["bare"]:
      start, end = match.span("negation" if match["negation"] else 0)
      yield from range(start + 1, end)
    elif _is_bare_contraction(text, *match.span()):
      yield match.start()


def find_blocked_offsets(text: str, is_english: bool = True) -> set[int]:
  """Returns the offsets in `text` at which no target may start or end.

  They are those inside a URL, an e-mail address, a handle, a file path or, if
  `is_english`, a contraction. So a lemma may still match one of these in full,
  as "o'clock" and "node.js" do.
  """
  offsets: set[int] = set()
  if is_english and _CONTRACTION_HINT.search(text.lower()):
    offsets.update(_find_contraction_offsets(text))
  if _ADDRESS_HINT.search(text):
    for match in _ADDRESS.finditer(text):
      length = len(match[0].rstrip(".,;:!?)]'’"))
      offsets.update(range(match.start() + 1, match.start() + length))
  return offsets
