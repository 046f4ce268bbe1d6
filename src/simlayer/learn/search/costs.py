"""What each part of a rule costs, and the shares by which the search judges its evidence.

The search prefers the shortest description of the recordings. A cost is counted in examples: a part is worth having if
it sets right more examples than it costs. The more ways there are to choose a part, the likelier it is that one of them
fits by chance, and so the more it costs.
"""

TIE = 0.05  # puts one of two equally good choices second, and never outweighs an example

# Values
FIELD = 0.02  # a step into an object: nearly free, so that depth only breaks ties
SPELLING = 0.05  # writing values out as text says nothing new about them
VARIABLE = 0.1
LOOKUP = 0.1  # by a map's own key
CONVERSION = 0.1  # to another type, or into a list or an object
NAME_HINT = 0.1  # taken off where a name suggests the choice
FUNCTION = 0.2  # one of a few common functions or operators
AFTER = 0.2  # reading the state after the call's changes, where the state before them would do
BRANCH = 0.25  # beyond its test and its two values
SEARCH = 0.3  # going through a list to find, sort, count or sum: there is a field to choose too
UNLIKE_NAME = 0.3  # a field that is filled from one with another name
RARE_FUNCTION = 0.5  # such as a maximum, a slice, a table of constants, or a random id
FITTED_CONSTANT = 0.8  # a number that is chosen to fit explains one example by itself

# Tests, beyond the cost of their terms
PRESENCE = 0.2  # that an argument was given or a record found: what servers check most
SWITCH = 0.3  # an argument that is true or false exists to change what happens
MEMBERSHIP = 0.45
FLAG = 0.5  # a stored true or false, or one value of a few
EQUALITY = 0.6  # of two terms: there are many pairs
EMPTINESS = 0.7  # of a text, a list or a number, or that a record lacks a field
TEXT_MATCH = 0.8
ORDERING = 1.0  # holds for half of any examples by chance
THRESHOLD = 1.2  # an ordering with a constant to choose
CALL_COUNT = 1.5  # added where a test reads `nth`, which stands in for state that was not found
DERIVED_THRESHOLD = 1.6  # on a length, a sum or a ratio
PER_CHOICE = 0.15  # for each value that a constant was picked from, or each digit of a limit
SHORT_TEST = 1.5  # the most that a test may cost inside a loop, or while the state is unsettled

# Changes to the state
CHANGE = 0.15  # any; one of the next is added unless it only stores what the call gave under the same name
PLAIN_CHANGE = 0.1  # adding or removing the item that the call names
INDIRECT_CHANGE = 0.2  # one that clears, counts, moves or has a test
GUESSED_CHANGE = 0.3  # with a constant, a position or a field that the call does not give
TEXT_EDIT = 0.4
UNNAMED_DELETE = 0.4  # by a tool whose name does not say that it removes anything
NEW_STATE = 0.5  # a part of the state that nothing but this change suggests

# Shares of the examples. Evidence is never required of all, since the state may still be wrong in some.
FEW = 0.1
SOME = 0.3
HALF = 0.5
MOST = 0.75
NEARLY_ALL = 0.9
