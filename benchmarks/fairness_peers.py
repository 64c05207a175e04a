"""fairlearn's methods on boosted trees, given the rows whose groups fairweigh is given."""

from fairlearn.postprocessing import ThresholdOptimizer
from fairlearn.reductions import EqualizedOdds, ExponentiatedGradient
from tables import boosting_parts


class Peer:
    def __init__(self, table, random_state):
        self.table, self.seed = table, random_state

    def fit(self, X, y, sensitive_features):
        self.encoder, trees = boosting_parts(X)
        labelled, known = y.notna(), sensitive_features.notna().all(axis=1)
        columns = self.encoder.fit_transform(X[labelled])
        self.learn(trees, columns, y[labelled].astype(int), known[labelled].to_numpy())
        return self

    def cells(self, index):
        """Each row's combination of groups, as one number."""
        groups = self.table.groups.values()
        return sum(2**place * members.loc[index] for place, members in enumerate(groups))


class Reduction(Peer):
    """It can train only on rows whose groups are known."""

    def learn(self, trees, columns, labels, known):
        self.model = ExponentiatedGradient(trees, EqualizedOdds())
        cells = self.cells(labels.index[known])
        self.model.fit(columns[known], labels[known], sensitive_features=cells)

    def predict(self, X):
        return self.model.predict(self.encoder.transform(X), random_state=self.seed)


class Thresholds(Peer):
    """Trees on the other labelled rows, and thresholds on the known. It needs groups to predict."""

    def learn(self, trees, columns, labels, known):
        trees.fit(columns[~known], labels[~known])
        cells = self.cells(labels.index[known])
        classes = labels[known].groupby(cells).nunique()
        # It refuses a cell with one class, so those join the largest.
        self.usable, self.largest = classes.index[classes == 2], cells.mode()[0]
        self.model = ThresholdOptimizer(
            estimator=trees,
            constraints="equalized_odds",
            prefit=True,
            predict_method="predict_proba",
        )
        self.model.fit(columns[known], labels[known], sensitive_features=self.merged(cells))

    def merged(self, cells):
        return cells.where(cells.isin(self.usable), self.largest)

    def predict(self, X):
        columns, cells = self.encoder.transform(X), self.merged(self.cells(X.index))
        return self.model.predict(columns, sensitive_features=cells, random_state=self.seed)
