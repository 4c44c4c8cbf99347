"""One file for each stage: the usual way of writing it, and how both ways are measured."""
