"""The Streamlit application around the pages."""
