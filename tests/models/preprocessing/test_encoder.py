import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from bench.models.preprocessing import ENCODINGS, encode_dataset, fit_encoder, get_default_encoding
from bench.multiclass.arrays import to_dense
from bench.runtime.sparse import SparseRows
from bench.runtime.storage import OperationPacker, unpack_operations
from bench.utils.errors import UserError
from tests.models.preprocessing.tables import make_mixed_dataset, split_in_half
from tests.support import evaluate_command_line

TRAIN, TEST = split_in_half(make_mixed_dataset(500))


def test_default_encoding_depends_on_estimator():
    learners = LogisticRegression, SVC, LinearDiscriminantAnalysis, AdaBoostClassifier
    encodings = [
        get_default_encoding(learner()) for learner in (*learners, HistGradientBoostingClassifier)
    ]
    assert encodings == ["sparse", "dense", "dense", "dense", "trees"]


def test_unknown_encoding_raises_before_fitting():
    with pytest.raises(UserError, match=r"onehot.*splines"):
        evaluate_command_line("learner.encoding=onehot", TRAIN)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_unpacked_encoder_gives_same_output_for_row_and_batch(encoding):
    encoder, X = fit_encoder(TRAIN, encoding, 0)
    batch, packer = to_dense(encode_dataset(encoder, TEST)), OperationPacker()
    unpacked = unpack_operations(json.loads(json.dumps(packer.pack(encoder))), packer.arrays, [])
    single_rows = [
        to_dense(encode_dataset(unpacked, TEST.take(np.array([row])))) for row in range(40)
    ]
    np.testing.assert_allclose(np.vstack(single_rows), batch[:40], atol=1e-9)
    assert X.shape[1] == batch.shape[1] == encoder.n_outputs
    assert encoding == "trees" or np.isfinite(batch).all()
    assert not packer.external_objects


@pytest.mark.parametrize("encoding", ["sparse", "quantiles", "trees"])
def test_unpacking_rejects_truncated_or_out_of_range_arrays(encoding):
    packer = OperationPacker()
    packed = packer.pack(replace(fit_encoder(TRAIN, encoding, 0)[0], category_ranges=None))
    for name, array in packer.arrays.items():
        damaged = array + 2**21 if array.dtype.kind == "i" else array[1:]
        with pytest.raises(ValueError, match=r"must (hold|have|be)"):
            unpack_operations(packed, packer.arrays | {name: damaged}, [])


def test_encoder_treats_non_numeric_columns_alike_in_sparse_data():
    sparse_data = replace(TRAIN, X=sparse.csr_array(TRAIN.X))
    encoder, _ = fit_encoder(sparse_data, "sparse", 0)
    expected = fit_encoder(TRAIN, "sparse", 0)[1].toarray()[:, 1:]
    np.testing.assert_allclose(encode_dataset(encoder, sparse_data).toarray()[:, 1:], expected)


@pytest.mark.parametrize("learner", ["logistic", "knn", "tree"])
def test_treatments_accept_every_column_type(learner):
    treatments = "smote,adasyn,smote_tomek,easy_ensemble"
    line = f"strategy=ovr learner={learner} imbalance={treatments} cv.folds=2 cv.repeats=1"
    for record in evaluate_command_line(line, TRAIN):
        assert record.status == "ok", record.message
        assert record.metrics["balanced_accuracy"] > 0.6


@pytest.mark.parametrize("shape", [(1, 7), (30, 7), (3000, 200)])
def test_sparse_rows_matmul_and_hstack_match_scipy(shape):
    rng = np.random.default_rng(0)
    matrix = sparse.random_array(shape, density=0.2, format="csr", rng=rng)
    rows, weights = SparseRows.from_csr(matrix), rng.normal(size=(shape[1], 12))
    np.testing.assert_allclose(rows @ weights, matrix @ weights)
    np.testing.assert_allclose(rows @ weights[:, 0], matrix @ weights[:, 0])
    stacked = SparseRows.hstack([rows, matrix.toarray(), rows])
    np.testing.assert_array_equal(stacked.toarray(), np.tile(matrix.toarray(), 3))
