"""The supervisor. To follow one card from the queue to the merge branch, read these files in order:

1. ``scheduling/admission.py`` decides that the card starts.
2. ``jobs/types/worker.py`` takes it from the claim to the delivery.
3. ``acceptance/decide.py`` asks for a review, and then accepts or returns the delivery.
4. ``jobs/types/reviewer.py`` is the review.
5. ``jobs/types/landing.py`` merges the work, checks the result and moves the branch.

``loopstate/lifecycle/transitions.py`` lists the states that the card's job passes through.
"""
