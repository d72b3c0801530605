"""What changed on the user's side while a run was alive, and the way back.

``snapshot`` notes that side before the run, and ``comparison`` reads it again afterwards. Every other file is pure, and
judges one kind of change.
"""
