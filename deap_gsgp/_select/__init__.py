"""The choice of the model among the searches' candidates, and what a finished fit keeps."""
