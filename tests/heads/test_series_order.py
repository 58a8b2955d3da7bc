import numpy as np
import pandas as pd
import pytest

import neembed as ne

E = ne.Embedding(range(40), np.repeat([[1, 0], [0, 1]], 20, axis=0))
SHUFFLED = pd.Series(np.arange(40) // 20).sample(frac=1, random_state=0)


@pytest.mark.parametrize("head", [ne.NodeClassifier, ne.NodeRegressor])
def test_labels_indexed_by_the_ids_in_another_order(head):
    with pytest.raises(ne.InputError, match="another order"):
        head(E).fit(E.ids, SHUFFLED)
    assert head(E).fit(SHUFFLED.index, SHUFFLED).score(E.ids, SHUFFLED.loc[E.ids]) > 0.9


def test_two_columns_of_one_frame_go_by_position():
    frame = pd.DataFrame({"id": E.ids, "label": E.ids // 20}, index=SHUFFLED.index)
    assert ne.NodeClassifier(E).fit(frame["id"], frame["label"]).score(frame["id"], frame["label"]) == 1
