"""Dense matchers of RoMa's shape: a frozen coarse encoder, a fine encoder, and a refiner."""
