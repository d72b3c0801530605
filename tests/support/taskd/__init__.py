"""A stand-in for TaskPanel's ``taskd``, which shows that we need nothing that only our embedded board has.

It follows the protocol and imports none of our code, so that the two cannot share a mistake. It is harsher than the
real one in one way: a route, parameter or field that the protocol lacks is refused and recorded, where ``taskd`` would
ignore it. It leaves out what we never call: attachments, archiving and ``/tasks/reconcile``.
"""
