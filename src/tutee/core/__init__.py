"""Types, spaces, errors and settings that every other layer shares."""
