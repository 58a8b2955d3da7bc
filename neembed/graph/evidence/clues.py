"""The table of evidence. In each part the first clue that holds decides: to read, to read and warn, or to refuse.

A clue warns where its reading is documented but may well be wrong. Its advice names each reading's options.
"""

from neembed.graph.evidence.census import Census
from neembed.graph.evidence.clue import Clue

# fmt: off
_EXPORT = "Export it as GraphML or CSV."
FORMAT = (  # of a `Start`
    Clue("a <graphml> element", lambda file: file.text.startswith("<") and "<graphml" in file.text, "graphml"),
    Clue("a <gexf> element", lambda file: file.text.startswith("<") and "<gexf" in file.text, "gexf"),
    Clue("a *Vertices line", lambda file: file.matches(r"([%#][^\n]*+\s++)*+\*(network|vertices)\b"), "pajek"),
    Clue("a DIMACS problem line", lambda file: file.matches(r"(c\b[^\n]*+\s++)*+p\s+[a-z]+ +\d+ +\d+\s*\n"), "dimacs"),
    Clue("JSON's brackets", lambda file: file.matches(r'(\[\s*)?\{\s*"[^"]*"\s*:|\[\s*\['), "json"),
    Clue("the tags of a web page", lambda file: file.matches(r"(<\?xml[^>]*>\s*)?<(!doctype html|html)"),
         refuse="Download the raw file."),
    Clue("XML that is neither GraphML nor GEXF", lambda file: file.matches(r"<\?xml"), refuse=_EXPORT),
    Clue("the syntax of DOT, GDF or UCINET DL",
         lambda file: file.matches(r'(strict\s+)?(di)?graph(\s+(\w+|"[^"]*"))?\s*\{|nodedef>|dl\s+n\s*='),
         refuse=_EXPORT + " If it does list edges, pass format='edgelist'."),
    Clue("a graph [ node [ list", lambda file: file.is_gml, "gml"),
    Clue("its suffix", lambda file: file.format_of_suffix),
    Clue("a %%MatrixMarket banner", lambda file: file.matches(r"%%?\s*MatrixMarket"), "mtx"),
    Clue("a line of counts above lists that agree", lambda file: file.is_metis, "metis"),
    Clue("rows that also fit METIS's counts and lists", lambda file: file.may_be_metis, "edgelist",
         warn="Each was read as an edge. If it is METIS, pass format='metis'. If not, pass format='edgelist'."),
    Clue("no other format's syntax", lambda file: True, "edgelist"),
)

_EITHER = "{0.shown} may be a header or an edge. Pass header=True or header=False."
_KEPT = "{0.shown} was read as an edge. If it is none, pass header=True. If it is one, pass header=False."
HEADER = (  # of each `TopRow`. Of the rows that may be a header, the one with the earliest clue is.
    Clue("dashes below", lambda row: row.is_underlined, True),
    Clue("the names that you gave", lambda row: row.has_given_names, True),
    Clue("the types that you gave", lambda row: row.has_given_types, True),
    Clue("the names of the rows below", lambda row: row.names_the_rows, True),
    Clue("a title's width", lambda row: not row.fits and not row.is_short_counts, False),
    Clue("usual names above numbers", lambda row: row.has_usual_pair and row.heads_numbers, True),
    Clue("rows like it above", lambda row: row.follows_edges, False),
    Clue("ids like those below", lambda row: row.has_usual_pair and row.width == 2 and row.has_siblings, False),
    Clue("usual names that may be ids", lambda row: row.has_usual_pair and row.may_be_ids, True, refuse=_EITHER),
    Clue("usual names", lambda row: row.has_usual_pair and not row.numbers, True),
    Clue("a line of counts", lambda row: row.is_short_counts, True,
         refuse="If {0.shown} counts the nodes and edges, pass header=True to skip it. If each line lists a node's "
                "neighbours, pass format='adjlist'."),
    Clue("an empty corner", lambda row: row.has_corner and row.width > 3 and row.numbers and not row.titles, True),
    Clue("pandas' 0,1 above words", lambda row: row.numbers_columns and (row.has_corner or row.heads_words), True),
    Clue("pandas' 0,1 beside names", lambda row: row.starts_with_0_1 and (row.heads_numbers or row.heads_names), True),
    Clue("a row such as pandas writes for a header", lambda row: row.numbers_columns and not row.starts_a_count, False,
         warn=_KEPT),
    Clue("a row that counts the nodes and the edges", lambda row: row.may_be_counts and row.record.fields, False,
         warn=_KEPT, only_if=Census.first_row_counts),
    Clue("a number above an empty row", lambda row: row.has_numeric_end and row.is_above_gap, False, warn=_KEPT,
         only_if=Census.first_edge_is_alone),
    Clue("numbers", lambda row: row.has_numeric_end, False),
    Clue("words above numbers", lambda row: row.heads_numbers and not row.recurs and row.outranks_titles, True),
    Clue("names beside years", lambda row: row.stands_alone and row.has_years and row.has_names, True),
    Clue("names beside a number", lambda row: row.stands_alone and row.has_odd_numbers, True, refuse=_EITHER),
    Clue("a number above numbers", lambda row: row.numbers, False),
    Clue("an index or a weight's name", lambda row: not row.titles and (row.has_corner or row.names_a_detail), True),
    Clue("ids that come again", lambda row: row.recurs or row.has_siblings, False),
    Clue("words for nodes below another row", lambda row: row.names_nodes and row.may_be_ids, True, refuse=_EITHER),
    Clue("words for nodes", lambda row: row.names_nodes, True),
    Clue("words for types", lambda row: row.may_name_types and row.has_word_for_type, True),
    Clue("words where a relation names its types", lambda row: row.may_name_types, True,
         warn="{0.shown} was read as the header. If it is, pass header=True. If it is an edge, name the types, and "
              "pass header=False."),
    Clue("words unlike those below", lambda row: not row.titles and row.stands_out, True, refuse=_EITHER),
    Clue("two words that no other row has", lambda row: len(row.below) > 1, False, warn=_KEPT,
         only_if=Census.first_edge_is_alone),
    Clue("no sign of one", lambda row: True, False),
)
TITLES = (  # of the header's `TopRow`
    Clue("a title and a header that may be edges", lambda row: row.skips_edges,
         warn="Took {0.titles_shown} for a title, and {0.shown} for the header. If so, pass header=True. If all "
              "are edges, pass header=False."),
    Clue("no doubt", lambda row: True),
)

_OR_EDGES = " If it does list edges, pass {0.first_two}."
SHAPE = (  # of a `Sample`
    Clue("the same names on its rows and columns", lambda table: table.is_labelled_square, "matrix"),
    Clue("Neo4j's export of nodes and relationships", lambda table: table.mixes_nodes_and_edges,
         refuse="Remove the rows whose '_start' is empty, which are the nodes."),
    Clue("usual names", lambda table: table.usual_pair or table.given_types or table.key_pair, "edges"),
    Clue("named rows and columns of numbers with many zeros", lambda table: table.is_two_mode, "matrix"),
    Clue("the shape of an adjacency matrix", lambda table: table.is_matrix,
         refuse="To read it so, {0.as_matrix}." + _OR_EDGES),
    Clue("arrows between names that hold spaces", lambda table: table.has_stray_arrows,
         refuse="Replace each arrow with a tab."),
    Clue("a node and its neighbours on each row", lambda table: table.lists_neighbours,
         refuse="To read it so, {0.as_lists}." + _OR_EDGES),
    Clue("numbered columns of neighbours beside other columns", lambda table: table.nominations,
         refuse="Keep only those and the column of ids, and {0.as_lists}." + _OR_EDGES),
    Clue("the columns of a table of nodes", lambda table: table.lists_nodes,
         refuse="Pass the table of edges. If a column here names another node, as a parent does, name both ends with "
                "source= and target=."),
    Clue("rows", lambda table: True, "edges"),
)

_NAME_THEM = "If {1.labels} are the ends of an edge, pass {1.options}. If others are, name those."
_TOOK = "The first two were taken for the ends. To confirm that, pass {0.first_two}. "
ENDS = (  # of a `Sample`
    Clue("the types that you gave", lambda table: table.given_types),
    Clue("typed names", lambda table: table.typed_pair),
    Clue("a usual pair of names", lambda table: table.usual_pair),
    Clue("more than two columns of nodes", lambda table: table.third_type,
         refuse="A relation has two. " + _NAME_THEM + " To use more, give the table once for each pair."),
    Clue("the only two names of keys", lambda table: table.key_pair),
    Clue("two pairs of columns that may be the ends", lambda table: table.contested_twins, refuse=_NAME_THEM),
    Clue("ends that are fractions, times or often zero", lambda table: table.unfit_ends,
         warn="{1.labels} were taken for the ends. To confirm that, pass {1.options}. If others are, name those. "
              "If it is a matrix, keep only numbers beside a first column of names, and {0.as_matrix}."),
    Clue("a column of ids before two that may name its neighbours", lambda table: table.twins_after_key,
         only_if=Census.may_have_a_row_per_node,
         warn="{1.labels} were taken for the ends. To confirm that, pass {1.options}. If each row lists a node's "
              "neighbours, keep only those and the column of ids, and {0.as_lists}."),
    Clue("names that differ in a tag", lambda table: table.twins),
    Clue("no two columns of ids", lambda table: len(table.candidates) < 2,
         refuse="{0.heading.listing} Name them with source= and target=."),
    Clue("fractions beside names", lambda table: table.has_fractions_for_ids and table.pair(0, 1),
         warn=_TOOK + "If a column of ids is missing, add it."),
    Clue("no other columns", lambda table: len(table.candidates) == 2 and table.pair(0, 1)),
    Clue("a second column that may name a relation", lambda table: table.triple, refuse=_NAME_THEM),
    Clue("a first column that may number or date the rows", lambda table: table.after_key, refuse=_NAME_THEM),
    Clue("words for nodes", lambda table: table.names_nodes and table.pair(0, 1)),
    Clue("numbers that may be a matrix", lambda table: table.may_be_matrix and table.pair(0, 1),
         warn=_TOOK + "If they are one, {0.as_matrix}."),
    Clue("a column of distinct ids with their details", lambda table: table.may_list_nodes and table.pair(0, 1),
         warn=_TOOK + "If it is a table of nodes, pass the table of edges."),
    Clue("other columns that look more like the ends", lambda table: table.rival and table.pair(0, 1),
         only_if=Census.may_not_be_ends,
         warn=_TOOK + "If the ends are {0.rival.labels}, as after a time, pass {0.rival.options}."),
    Clue("more than two columns of the same ids", lambda table: table.may_list_neighbours and table.pair(0, 1),
         warn=_TOOK + "If each row lists a node's neighbours, {0.as_lists}."),
    Clue("ids that two columns share", lambda table: table.share_ids and table.pair(0, 1)),
    Clue("no other columns of ids", lambda table: table.has_one_pair and table.pair(0, 1)),
    Clue("no sign of which columns are the ends", lambda table: table.pair(0, 1),
         warn=_TOOK + "If others are, name those. {0.heading.listing}"),
)

WEIGHT = (  # of a `Sample` whose ends are known. The verdict says how sure a weight is: see `ColumnRoles`.
    Clue("a usual name", lambda table: table.usual_weight, "sure"),
    Clue("the only numbers, with a name like a weight's", lambda table: table.likely_weight, "likely"),
    Clue("the third of three columns, of floats", lambda table: table.has_float_type and table.third, "sure"),
    Clue("the third of three columns", lambda table: table.third, "guess"),
    Clue("a row for every pair of nodes", lambda table: table.unused_ties, False, only_if=Census.has_all_pairs,
         warn="Each became an edge. If {1.labels} marks the ties, write them as numbers or as yes and no, and pass "
              "{1.options}. If not, pass weight=None."),
    Clue("no column for one", lambda table: True, False),
)

_SHARE = "{0.ends.labels} share {2}, and each became one node. If they are two kinds of node, pass bipartite=True."
KINDS = (  # of a `Sample` whose ends are known
    Clue("two kinds of node", lambda table: table.names_two_kinds, warn=_SHARE, only_if=Census.shared_ids),
    Clue("numbers like ratings", lambda table: table.may_be_ratings, only_if=Census.ids_shared_by_chance,
         warn=_SHARE + " If not, pass {0.first_two}."),
    Clue("one kind of node", lambda table: True),
)
FOOTER = (  # of the `Sample` of delimited text
    Clue("a last row that may hold totals", lambda table: True, only_if=Census.last_id_is_a_total,
         warn="{2} became a node. If it is none, remove that row. If it is one, pass id_type='string'."),
    Clue("no totals", lambda table: True),
)
# fmt: on
