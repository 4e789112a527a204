# Your own file: CSV, TSV, Excel, Parquet, JSON, ARFF, KEEL or LIBSVM. Set dataset.path.
source: file
name: null # the file's name
path: ???
target: null # needed unless it is evident

# How the file is written. Null finds out.
sheet: null
header: null
header_rows: null # for a header of several rows, such as names and then units
separator: null
quote: null # double, single or none
escape: null # backslash or none
decimal: null
encoding: null
day_first: null # for dates such as 01/02/2024

# The roles of columns.
group: null # rows with one value of it stay in one fold; none looks for no groups
split: null # says train or test, and implies cv=holdout
time: null # validate forward along it; row follows the file; none shuffles; null decides from the data
baseline: null # the predictions of the system in use
drop: []
keep: [] # columns that screening would drop

# The kinds of columns, where they are found wrongly.
categorical: []
numeric: [] # a word among them is a missing value
text: []
dates: []
ordinal: null # as in {size: [S, M, L]}
