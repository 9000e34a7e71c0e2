"""The compiler: text and data become a Design, a table of parameters and a Problem."""
