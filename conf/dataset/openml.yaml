# A dataset from OpenML, downloaded once. Set dataset.id to its number or its name.
source: openml
name: null # OpenML's name and number
id: ???
version: null # of a name; by default the oldest that is active
target: null # OpenML's default

# The roles of columns.
group: null # rows with one value of it stay in one fold; none looks for no groups
split: null # says train or test, and implies cv=holdout
time: null # validate forward along it; none shuffles; null decides from the data
baseline: null # the predictions of the system in use
drop: []
keep: [] # columns that screening would drop

# The kinds of columns, where they are found wrongly.
categorical: []
numeric: [] # a word among them is a missing value
text: []
dates: []
ordinal: null # as in {size: [S, M, L]}
