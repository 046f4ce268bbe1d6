"""The last source of answers: a reply of the right shape, at low confidence."""
