from tasklab.data.formats.parsers import is_row_file, parse_records

__all__ = ["is_row_file", "parse_records"]
