"""One reader for each file format. Each gives a `Table`; `tutee.data.assemble` does the rest."""
