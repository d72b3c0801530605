"""Batches: one landing merges and checks other accepted cards of its project too.

Each card keeps a landing job of its own. The one that the scheduler starts leads the batch, and stores all its cards in
``work.batch``. The others wait meanwhile, and succeed with it. ``planning`` chooses the cards, ``gathering`` merges
them, and ``sharing`` gives each its result. Only a card that is checked alone can fail.
"""
