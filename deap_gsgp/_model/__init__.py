"""What a fit returns: the model, its two kinds of structure, and the table of factors."""
