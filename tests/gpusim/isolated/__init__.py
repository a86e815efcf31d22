"""Light hosts whose folder really is `/`, in a user namespace, so that anybody's role and tests can run on them."""
