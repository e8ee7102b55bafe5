"""The published equations in plain NumPy, one episode at a time: a check on the world and a speed baseline."""

import numpy as np


def published_welfare(world, levels, subsidies):
    """Every government's welfare under daily `levels` and `subsidies`."""
    country, fit, values = world.country, world.fit, world.values
    people, fade = country.population, np.exp(-1 / np.array(world.rules.fading_days))[:, None]
    past = [np.ones(len(people))] * 30 + list(country.earlier_levels)
    changes = np.zeros_like(fit.weights)
    for move in np.diff(past, axis=0):
        changes = changes * fade + move
    workers = 0.6 * people - (np.log(2) + fit.baseline) * people / 100
    productivity = 65300 * people.sum() / (365 * workers.sum())
    normal = np.append(productivity * workers, productivity * workers.sum())
    infected, recovered, vaccinated = fit.infected, fit.recovered, 0
    susceptible, dead, total = people - infected - recovered, fit.mortality * recovered, 0
    for day in range(world.days):
        past.append(levels[day])
        doses = country.doses[min(day, len(country.doses) - 1)]
        given = np.minimum(doses, susceptible)
        beta = fit.intercept + fit.slope * past[-30]
        new = beta * susceptible * infected / people * (1 - np.minimum(1, doses / np.maximum(susceptible, 1e-9)))
        susceptible = np.maximum(susceptible - new - given, 0)
        infected, recovered = np.maximum(infected + new - infected / 14, 0), recovered + infected / 14 + given
        vaccinated = vaccinated + given
        died = fit.mortality * (recovered - vaccinated) - dead
        dead = dead + died
        changes = changes * fade + past[-1] - past[-2]
        jobless = (np.logaddexp(0, (fit.weights * changes).sum(axis=0)) + fit.baseline) * people / 100
        paid = subsidies[day] * 1000 * people / 365
        output = productivity * np.maximum(0, 0.6 * (people - dead - 0.1 * infected) - jobless) + paid
        health = -1e7 * np.append(died, died.sum()) / (365 * normal)
        economy = (2 - 1 / np.clip(np.append(output, output.sum() - 1.03 * paid.sum()) / normal, 0.1, 3)) / 365
        total += values.alpha * (health - values.health_min) / (values.health_max - values.health_min)
        total += (1 - values.alpha) * (economy - values.economy_min) / (values.economy_max - values.economy_min)
    return total / world.days
