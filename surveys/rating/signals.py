from django.dispatch import Signal

# Sent with `study`, inside the transaction, when it opens, closes or reopens, or its raters change.
# Sent with `study`, and with `has_renamed_arms=True` if that is the change.
study_changed = Signal()
