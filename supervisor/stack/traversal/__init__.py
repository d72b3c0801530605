"""Reading a repository: its workspaces, and what each declares, locks and imports."""
