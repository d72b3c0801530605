"""The commands, grouped by what they are for. Each file is named after its command."""
