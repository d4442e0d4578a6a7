"""What TensorFlow's port plans, for each era of checkout and each flag."""

from hypothesis import given
from hypothesis import strategies as st

from frameworks.tensorflow import filters
from frameworks.tensorflow.checkout import Checkout, expanded, rc_lines
from tests.support import write

TAGS = st.lists(st.from_regex(r"-?[abc]", fullmatch=True), min_size=1)


@given(TAGS, TAGS)
def test_the_users_last_word_on_a_tag_wins(ours, theirs):
    merged = filters.merged(ours, theirs).split(",")
    assert theirs[-1] in merged
    assert sorted(tag[-1] for tag in merged) == sorted({tag[-1] for tag in ours + theirs})


@given(
    st.lists(
        st.sampled_from(["build:a", "test:b", "--config=b", "--config=a", "b", "'", "\n", "#"])
    )
)
def test_any_bazelrc_is_read_to_an_end(tmp_path, words):
    text = " ".join(words)
    write(tmp_path / ".bazelrc", f"import %workspace%/.bazelrc\n{text}")
    assert all(line for line in rc_lines(text))
    found = list(expanded(Checkout(tmp_path).configs(".bazelrc"), "a"))
    assert not [word for word in found if word.startswith("--config")]
