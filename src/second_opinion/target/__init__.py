"""What is reviewed: git, the rules on files, diffs, patches and snapshots."""
