"""Generators of tables whose rows are dependent, and of similar tables whose rows are not.

Each takes a random generator and a row count. The column `unit` of a dependent table holds the
true group of each row, or -1 for a synthetic row, and must be removed before loading.
"""

import numpy as np
import pandas as pd

CLASS_COUNT = 4


def build_frame(X, y, **columns):
    return pd.DataFrame(X).add_prefix("x").assign(**columns, label=np.array(list("abcd"))[y])


def shuffle_rows(rng, frame):
    return frame.iloc[rng.permutation(len(frame))].reset_index(drop=True)


def draw_units(rng, row_count, min_size, max_size):
    """The unit of each row, in contiguous blocks, and each row's class."""
    units = np.repeat(np.arange(row_count), rng.integers(min_size, max_size + 1, row_count))
    return units[:row_count], rng.integers(CLASS_COUNT, size=row_count)[units[:row_count]]


def draw_features(rng, y, column_count=6, separation=0.4):
    centers = separation * rng.normal(size=(CLASS_COUNT, column_count))
    return centers[y] + rng.normal(size=(len(y), column_count))


def draw_replicates(rng, units, y, noise, column_count=6):
    first_rows = np.unique(units, return_index=True)[1]
    means = draw_features(rng, y[first_rows], column_count)
    return (means[units] + noise * rng.normal(size=(len(y), column_count))).round(3)


def draw_texts(rng, y, word_count=10, vocabulary_size=600):
    vocabulary = np.array(
        ["".join(rng.choice(list("abcdefgh"), 6)) for _ in range(vocabulary_size)]
    )
    words = rng.integers(vocabulary_size, size=(len(y), word_count))
    is_topical = rng.random(words.shape) < 0.12
    words = np.where(is_topical, 10 * y[:, None] + words % 10, words)
    return np.array([" ".join(row) for row in vocabulary[words]], object)


def generate_replicate_ids(rng, row_count):
    units, y = draw_units(rng, row_count, 2, 8)
    identifiers = [f"M{unit}-r{index}" for index, unit in enumerate(units)]
    frame = build_frame(draw_replicates(rng, units, y, 0.45), y, sample=identifiers, unit=units)
    return shuffle_rows(rng, frame)


def generate_recordings(rng, row_count):
    units, y = draw_units(rng, row_count, 6, 6 + row_count // 60)
    drift = 0.02 * rng.normal(size=(row_count, 6)).cumsum(axis=0)
    return build_frame(draw_replicates(rng, units, y, 0.4) + drift, y, unit=units)


def generate_shuffled_recordings(rng, row_count):
    return shuffle_rows(rng, generate_recordings(rng, row_count).assign(tick=range(row_count)))


def generate_sorted_replicates(rng, row_count):
    units, y = draw_units(rng, row_count, 5, 10)
    frame = build_frame(draw_replicates(rng, units, y, 0.35), y, unit=units)
    return frame.sort_values("label", kind="stable")


def generate_unnamed_keys(rng, row_count):
    frame = generate_replicate_ids(rng, row_count).drop(columns="sample")
    return frame.assign(mouse="M" + frame["unit"].astype(str))


def generate_file_names(rng, row_count):
    units, y = draw_units(rng, row_count, 3, 9)
    y = np.where(rng.random(row_count) < 0.12, rng.integers(CLASS_COUNT, size=row_count), y)
    names = [f"scan{unit}.png" for unit in units]
    return shuffle_rows(rng, build_frame(draw_features(rng, y), y, source=names, unit=units))


def generate_subjects(rng, row_count):
    """Every subject has all classes, and a pattern of its own for each."""
    subjects, y = rng.integers(12, size=row_count), rng.integers(CLASS_COUNT, size=row_count)
    patterns = rng.normal(size=(12, CLASS_COUNT, 6))
    X = patterns[subjects, y] + 0.6 * rng.normal(size=(row_count, 6))
    return build_frame(X, y, participant=subjects, unit=subjects)


def generate_copied_flags(rng, row_count):
    units = np.arange(row_count) % max(row_count // 30, 24)
    flags = (rng.random((units.max() + 1, 40)) < 0.08).astype(int)
    return shuffle_rows(rng, build_frame(flags[units], units % CLASS_COUNT, unit=units))


def generate_repeated_texts(rng, row_count):
    units, y = draw_units(rng, row_count, 1, 4)
    texts = draw_texts(rng, y)[np.unique(units, return_index=True)[1]][units]
    return shuffle_rows(rng, build_frame(np.empty((row_count, 0)), y, text=texts, unit=units))


def generate_forwarded_texts(rng, row_count):
    y = rng.integers(CLASS_COUNT, size=row_count // 2)
    frame = build_frame(np.empty((len(y), 0)), y, text=draw_texts(rng, y), unit=range(len(y)))
    return shuffle_rows(rng, pd.concat([frame, frame.assign(text="Fwd: " + frame.text)]))


def generate_templates(rng, row_count):
    frame = generate_repeated_texts(rng, row_count)
    greetings = rng.choice(["Hi,", "Hello,", "Dear support,", "Good evening,"], row_count)
    numbers = rng.integers(10**5, size=row_count).astype(str)
    return frame.assign(text=greetings + " " + frame.text + " ref " + numbers)


def generate_templates_with_numbers(rng, row_count):
    amounts = rng.normal(size=(3, row_count))
    return generate_templates(rng, row_count).assign(a=amounts[0], b=amounts[1], c=amounts[2])


def generate_jittered_rows(rng, row_count):
    units, y = draw_units(rng, row_count, 1, 5)
    return shuffle_rows(rng, build_frame(draw_replicates(rng, units, y, 0.03), y, unit=units))


def generate_oversampled_rows(rng, row_count):
    from imblearn.over_sampling import SMOTE

    y = np.repeat(range(CLASS_COUNT), np.array([20, 8, 4, 3]) * row_count // 80)
    X = draw_features(rng, y) * [1, 10, 100, 1, 0.5, 3]
    X, resampled_y = SMOTE(random_state=rng.integers(2**31)).fit_resample(X, y)
    units = np.where(np.arange(len(X)) < len(y), np.arange(len(X)), -1)
    return shuffle_rows(rng, build_frame(X.round(4), resampled_y, unit=units))


def generate_plain_rows(rng, row_count):
    y = rng.integers(CLASS_COUNT, size=row_count)
    return build_frame(draw_features(rng, y, separation=1), y)


def generate_sorted_classes(rng, row_count):
    frame = generate_plain_rows(rng, row_count).sort_values("label")
    return frame.assign(sample=[f"{index // 10}_{index % 10}" for index in range(row_count)])


def generate_sorted_batches(rng, row_count):
    y = draw_units(rng, row_count, 8, 20)[1]
    return build_frame(draw_features(rng, y, separation=1), y)


def generate_sorted_measurement(rng, row_count):
    age = np.sort(rng.integers(18, 90, row_count))
    y = np.digitize(age + rng.normal(0, rng.uniform(1, 12), row_count), [35, 55, 70])
    return build_frame(draw_features(rng, y) + age[:, None] / 20, y, age=age)


def generate_strong_category(rng, row_count):
    stores = rng.integers(40, size=row_count)
    y = np.where(rng.random(row_count) < 0.95, stores, rng.permutation(stores)) % CLASS_COUNT
    area = rng.uniform(50, 900, 40).round(1)[stores]
    return build_frame(draw_features(rng, y), y, store=[f"S{s}" for s in stores], area=area)


def generate_sorted_category(rng, row_count):
    species = np.sort(rng.integers(30, size=row_count))
    y = rng.integers(CLASS_COUNT, size=30)[species]
    names = ["".join(rng.choice(list("abcdefgh"), 7)) for _ in range(30)]
    return build_frame(draw_features(rng, y), y, species=np.array(names)[species])


def generate_natural_repeats(rng, row_count):
    y = rng.integers(CLASS_COUNT, size=row_count)
    segments = rng.random((CLASS_COUNT, 7)) < 0.5
    return build_frame((segments[y] ^ (rng.random((row_count, 7)) < 0.1)).astype(int), y)


def generate_independent_texts(rng, row_count):
    y = rng.integers(CLASS_COUNT, size=row_count)
    return build_frame(np.empty((row_count, 0)), y, text=draw_texts(rng, y, 5, 60))


def generate_low_rank_rows(rng, row_count):
    y = rng.choice(CLASS_COUNT, row_count, p=[0.7, 0.2, 0.07, 0.03])
    return build_frame(draw_features(rng, y, rng.integers(1, 4)).repeat(3, axis=1), y)


def generate_clusters(rng, row_count):
    clusters = rng.integers(12, size=row_count)
    X = 5 * rng.normal(size=(12, 6))[clusters] + rng.normal(size=(row_count, 6))
    return build_frame(X, clusters % CLASS_COUNT)


DEPENDENT_TABLES = {
    "replicate IDs": generate_replicate_ids,
    "recordings": generate_recordings,
    "shuffled recordings": generate_shuffled_recordings,
    "sorted replicates": generate_sorted_replicates,
    "unnamed keys": generate_unnamed_keys,
    "file names": generate_file_names,
    "subjects": generate_subjects,
    "copied flags": generate_copied_flags,
    "repeated texts": generate_repeated_texts,
    "forwarded texts": generate_forwarded_texts,
    "templates": generate_templates,
    "templates with numbers": generate_templates_with_numbers,
    "jittered rows": generate_jittered_rows,
    "oversampled rows": generate_oversampled_rows,
}
INDEPENDENT_TABLES = {
    "plain rows": generate_plain_rows,
    "sorted classes": generate_sorted_classes,
    "sorted batches": generate_sorted_batches,
    "sorted measurement": generate_sorted_measurement,
    "strong category": generate_strong_category,
    "sorted category": generate_sorted_category,
    "natural repeats": generate_natural_repeats,
    "independent texts": generate_independent_texts,
    "low-rank rows": generate_low_rank_rows,
    "clusters": generate_clusters,
}
