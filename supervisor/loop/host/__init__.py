"""What is on this machine: projects, agents, folders, ports and the environment."""
