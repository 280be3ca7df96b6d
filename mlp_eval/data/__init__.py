"""One reader for each format of data, each giving blocks of rows."""
