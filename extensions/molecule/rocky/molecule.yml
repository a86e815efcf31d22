---
# A change of branch with dnf, to a version that is not the newest of its branch.
{}
