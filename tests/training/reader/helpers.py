from refit_jax.training.reader import corpora
from refit_jax.training.reader.corpora import Tag

TAGS = {"f": Tag.FUNCTION, "p": Tag.PREPOSITION, "?": Tag.UNKNOWN}
TAGS |= {"N": Tag.NAME, "P": Tag.PRIVATE_NAME}


def parse_words(text):
  """Reads FORM[/TAG[/LEMMA]]. A + links a word, and a ~ omits its space."""
  words = []
  for token in text.split():
    form, tag, lemma = [*token.strip("+~").split("/"), "", ""][:3]
    words.append(
      corpora.Word(
        form.replace("_", " "),
        " " * ("~" not in token),
        TAGS.get(tag or "f", tag),
        (lemma or form.lower(),),
        link_id=int("+" in token),
      )
    )
  return words
