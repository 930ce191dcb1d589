"""One Streamlit script for each page. Pages draw and never compute."""
