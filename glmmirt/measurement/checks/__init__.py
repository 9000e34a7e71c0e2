"""Whether answers fit a model: item by item, person by person, pair by pair and as a whole."""
