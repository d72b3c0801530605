"""Will tonight's queue run? The supervisor is asked, since its environment and its access are not the shell's."""
