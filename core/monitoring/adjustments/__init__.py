"""Small changes to a policy that the diagnosis suggests. Start at `suggesting`."""
