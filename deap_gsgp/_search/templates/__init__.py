"""Templates: the user gives the form, and its constants and unknown parts are found."""
