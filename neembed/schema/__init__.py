"""All that decides a table's layout: its separator, its header, and what each column means.

Names decide, and values only check. A table that can be read in two ways is refused, with the options for each.
"""
