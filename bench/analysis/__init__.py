"""Compare the records of a study statistically, and recommend a cell.

`recommend` is the entry point for users. The report calls `study_analysis.analyze_study` on a
`score_table.ScoreTable`. Nothing in this package fits a model.

Examples
--------
After ``bench run study=demo dataset=iris strategy=ovo,ovr cv.folds=2``:

>>> from bench.analysis import recommend
>>> from bench.results.study import Study
>>> recommend(Study("demo").records(), "accuracy").beats_chance
True
"""

from bench.analysis.ranking import format_dataset_count_warning
from bench.analysis.recommendation import Recommendation, recommend
from bench.spec import Limits

__all__ = ["Limits", "Recommendation", "format_dataset_count_warning", "recommend"]
