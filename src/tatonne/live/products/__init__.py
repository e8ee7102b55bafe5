"""One thing on sale: its terms, what it has sold, and which price to post next."""
