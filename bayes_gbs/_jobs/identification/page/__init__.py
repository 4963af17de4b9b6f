"""A key as one web page: Python does the modelling, and `web` holds what runs in the browser.

A page gets its likelihood as arrays from `model`, with measurements on the keys' `bins`, and its words from
`texts`. `document` joins them to the modules in `web`, which have no dependency and no build step. `web/engine`
knows only rows, weights and arrays, and is given every constant; `web/screens` draws. The engine repeats how a
`State` combines answers and chooses a question, so a change to either needs its twin there: the page's tests put
random searches to both. A link that was sent must keep its meaning.
"""
