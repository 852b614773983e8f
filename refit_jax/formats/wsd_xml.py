"""The XML of all-words tasks (Raganato's and SemEval-2007's), and key files."""

from collections.abc import Iterable, Iterator
import dataclasses
import pathlib
import re
from xml.etree.ElementTree import Element
from xml.etree.ElementTree import ParseError

import defusedxml
from defusedxml import ElementTree

from refit_jax.runtime.errors import RefitError
from refit_jax.text import files
from refit_jax.text import occurrence
from refit_jax.text import tagged_documents
from refit_jax.text.occurrence import LabeledOccurrence
from refit_jax.text.occurrence import Occurrence

type Keys = dict[str, tuple[str, ...]]
type Instance = tuple[str, Occurrence | RefitError]

_SUFFIX = re.compile(
  r"(\.data)?\.xml(\.(gz|bz2|xz|zst|txt))?$", flags=re.IGNORECASE
)
_KEY_SUFFIX = re.compile(r"\.key(\.txt)?(\.(gz|bz2|xz|zst))?$", re.IGNORECASE)


def is_xml(path: files.PathLike) -> bool:
  return bool(_SUFFIX.search(str(path)))


def get_key_path(path: files.PathLike) -> pathlib.Path:
  """Returns X.gold.key.txt for X.data.xml or X.xml."""
  return pathlib.Path(_SUFFIX.sub(".gold.key.txt", str(path)))


def is_key_file(path: files.PathLike) -> bool:
  return bool(_KEY_SUFFIX.search(str(path)))


def parse_keys(
  name: files.PathLike, lines: Iterable[str], allow_unanswered: bool = False
) -> Keys:
  """Parses `[document] instance key... [!! comment]` lines of the file `name`.

  An instance's lines are merged. With `allow_unanswered`, it may have no key.
  """
  keys: Keys = {}
  shared: dict[tuple[str, ...], tuple[str, ...]] = {}  # saves memory
  for line_number, line in enumerate(lines, 1):
    if not (fields := line.partition("!!")[0].split()):
      continue
    if len(fields) == 1 and not allow_unanswered:
      raise RefitError(f"{name}, line {line_number}, has an id and no sense.")
    # SemEval's lines start with the document, which the instance repeats.
    if len(fields) > 2 and fields[1].startswith(f"{fields[0]}."):
      del fields[0]
    senses = (*keys.get(fields[0], ()), *fields[1:])
    keys[fields[0]] = shared.setdefault(senses, senses)
  return keys


def read_keys(path: files.PathLike, encoding: str = "utf-8") -> Keys:
  with files.open_text(path, encoding) as stream:
    return parse_keys(path, stream)


def _parse_root(path: files.PathLike, encoding: str) -> Element:
  """Parses the file. Its XML declaration replaces the default `encoding`."""
  with files.open_binary(path) as binary:
    encoding = files.get_declared_encoding(binary.peek(), encoding)
    with files.decode_stream(path, binary, encoding) as stream:
      text = stream.read()
  try:
    return ElementTree.fromstring(text.lstrip())
  except defusedxml.DefusedXmlException as error:
    raise RefitError(
      f"{path} defines XML entities, which are not read. Write them out."
    ) from error
  except ParseError as error:
    raise RefitError(f"{path} is not well-formed XML: {error}.") from error


def _iterate_tokens(
  parent: Element, instances: list[Element]
) -> Iterator[tagged_documents.Token]:
  """Yields the tokens under `parent`, and appends its targets to `instances`."""
  yield from map(tagged_documents.Token, (parent.text or "").split())
  for child in parent:
    text = " ".join("".join(child.itertext()).split())
    if child.tag == "instance" and text:
      instances.append(child)
      yield tagged_documents.Token(
        text, child.get("id", ""), child.get("lemma")
      )
    elif len(child):
      yield from _iterate_tokens(child, instances)
    elif text:
      yield tagged_documents.Token(text)
    yield from map(tagged_documents.Token, (child.tail or "").split())


def _parse_instance(
  element: Element, target: Occurrence | None
) -> Occurrence | RefitError:
  if target is None:
    return RefitError(
      "An <instance> needs text, and must be in a <sentence> in a <text>."
    )
  if not element.get("id"):
    return RefitError(f"The <instance> {target.word!r} needs an id.")
  try:
    pos = occurrence.parse_pos(element.get("pos"))
  except RefitError as error:
    return error
  return dataclasses.replace(target, pos=pos)


def read_instances(
  path: files.PathLike, encoding: str = "utf-8"
) -> Iterator[Instance]:
  """Yields each instance's id, with its occurrence or the error that it has.

  An occurrence's text is its whole document.
  """
  root = _parse_root(path, encoding)
  targets: dict[Element, Occurrence] = {}
  for document in root.iter("text"):
    elements: list[Element] = []
    sentences = [
      list(_iterate_tokens(sentence, elements))
      for sentence in document.iter("sentence")
    ]
    occurrences = (
      target.occurrence for target in tagged_documents.list_targets(sentences)
    )
    targets.update(zip(elements, occurrences, strict=True))
  if not targets:
    raise RefitError(
      f"{path} has no <instance> inside a <sentence> inside a <text>."
    )
  for element in root.iter("instance"):
    yield element.get("id", ""), _parse_instance(element, targets.get(element))


def read_labeled(
  path: files.PathLike, keys: Keys | None = None, encoding: str = "utf-8"
) -> list[LabeledOccurrence]:
  """Returns every instance with its `keys`. An invalid instance is an error."""
  labeled = []
  for instance_id, target in read_instances(path, encoding):
    if isinstance(target, RefitError):
      raise RefitError(f"{path}, instance {instance_id!r}: {target}")
    senses = (keys or {}).get(instance_id, ())
    labeled.append(LabeledOccurrence(instance_id, target, senses))
  return labeled
