"""From saved or fresh Results to one offline HTML file."""
