"""What a scenario can say, drawn from the classes themselves: for the terminal, for editors and for the manual."""
