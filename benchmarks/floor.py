"""The least that a Streamlit page can be: the peer of benchmarks.dashboard."""

import streamlit as st

st.title("Floor")
st.button("Press")
