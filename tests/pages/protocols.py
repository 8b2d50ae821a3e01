def prepare(folder, data):
    data("deck")
