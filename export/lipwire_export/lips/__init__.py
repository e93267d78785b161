"""What training needs to know of lips."""
