"""The constructs. Their ids make the logical ids: renaming one replaces its resource in every deployment."""
